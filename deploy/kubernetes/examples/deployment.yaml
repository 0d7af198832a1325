# kubectl create -f deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: chat
spec:
  replicas: 2
  selector:
    matchLabels: {app: chat}
  template:
    metadata:
      labels: {app: chat, team: serving}
    spec:
      containers:
        - name: vllm
          image: registry.example.com/vllm:1 # with otel-pt2 installed
          command: [vllm, serve, /models/chat-8b]
          env:
            - {name: OTEL_PT2_ENABLED, value: "true"}
            - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://collector.otel-pt2:4318"}
            - name: POD_UID
              valueFrom:
                fieldRef: {fieldPath: metadata.uid}
            - {name: OTEL_RESOURCE_ATTRIBUTES, value: "k8s.pod.uid=$(POD_UID)"}
            - {name: VLLM_CACHE_ROOT, value: /models/vllm-cache} # it outlives the pod
          startupProbe: # longer than a cold compile, or each restart ends in one
            httpGet: {path: /health, port: 8000}
            periodSeconds: 10
            failureThreshold: 180
          readinessProbe:
            httpGet: {path: /health, port: 8000}
          volumeMounts:
            - {name: models, mountPath: /models}
          resources:
            limits: {nvidia.com/gpu: "1"}
      volumes:
        - name: models
          persistentVolumeClaim: {claimName: models}
