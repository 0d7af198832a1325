# kubectl create -f trainjob.yaml
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  generateName: train- # the name is the job id, so each launch needs a new one
spec:
  runtimeRef: {name: torch-distributed}
  trainer:
    numNodes: 4
    image: registry.example.com/train:1 # with otel-pt2 installed
    command: [torchrun, train.py]
    env:
      - {name: OTEL_PT2_ENABLED, value: "true"}
      - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://collector.otel-pt2:4318"}
      - {name: OTEL_SERVICE_NAME, value: train}
      - name: POD_UID
        valueFrom:
          fieldRef: {fieldPath: metadata.uid}
      - {name: OTEL_RESOURCE_ATTRIBUTES, value: "k8s.pod.uid=$(POD_UID),team=vision"}
      # A TrainJob runs as a JobSet of the same name.
      - name: OTEL_PT2_JOB_ID
        valueFrom:
          fieldRef:
            fieldPath: metadata.labels['jobset.sigs.k8s.io/jobset-name']
      - name: OTEL_PT2_JOB_RESTART
        valueFrom:
          fieldRef:
            fieldPath: metadata.labels['jobset.sigs.k8s.io/restart-attempt']
    resourcesPerNode:
      limits: {nvidia.com/gpu: 8}
