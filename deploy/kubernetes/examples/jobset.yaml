# kubectl create -f jobset.yaml
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: train
spec:
  failurePolicy: {maxRestarts: 3}
  replicatedJobs:
    - name: workers
      template:
        spec:
          completionMode: Indexed
          completions: 4
          parallelism: 4
          backoffLimit: 0
          template:
            metadata:
              labels: {team: vision}
            spec:
              restartPolicy: Never
              containers:
                - name: pytorch
                  image: registry.example.com/train:1 # with otel-pt2 installed
                  command:
                    - torchrun
                    - --nnodes=4
                    - --nproc-per-node=8
                    - --node-rank=$(JOB_COMPLETION_INDEX)
                    - --master-addr=train-workers-0-0.train
                    - train.py
                  env:
                    - {name: OTEL_PT2_ENABLED, value: "true"}
                    - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://collector.otel-pt2:4318"}
                    - {name: OTEL_SERVICE_NAME, value: train}
                    - name: POD_UID
                      valueFrom:
                        fieldRef: {fieldPath: metadata.uid}
                    - {name: OTEL_RESOURCE_ATTRIBUTES, value: "k8s.pod.uid=$(POD_UID)"}
                    # All Jobs and restarts of one JobSet share it, and each launch changes it.
                    - name: OTEL_PT2_JOB_ID
                      valueFrom:
                        fieldRef:
                          fieldPath: metadata.labels['jobset.sigs.k8s.io/jobset-uid']
                    # Gives each restart a start-up trace of its own.
                    - name: OTEL_PT2_JOB_RESTART
                      valueFrom:
                        fieldRef:
                          fieldPath: metadata.labels['jobset.sigs.k8s.io/restart-attempt']
                  resources:
                    limits: {nvidia.com/gpu: 8}
