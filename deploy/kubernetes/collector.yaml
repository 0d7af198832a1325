# The Collector as a gateway in the namespace otel-pt2. docs/fleet.md makes its ConfigMap.
apiVersion: v1
kind: ServiceAccount
metadata: {name: collector, namespace: otel-pt2}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: otel-pt2-collector}
rules:
  - apiGroups: [""]
    resources: [pods, namespaces]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: otel-pt2-collector}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: otel-pt2-collector}
subjects:
  - {kind: ServiceAccount, name: collector, namespace: otel-pt2}
---
apiVersion: v1
kind: Service
metadata: {name: collector, namespace: otel-pt2}
spec:
  selector: {app.kubernetes.io/name: otel-pt2-collector}
  ports:
    - {name: otlp-grpc, port: 4317}
    - {name: otlp-http, port: 4318}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: collector, namespace: otel-pt2}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: otel-pt2-collector}
  template:
    metadata:
      labels: {app.kubernetes.io/name: otel-pt2-collector}
    spec:
      serviceAccountName: collector
      containers:
        - name: collector
          image: otel/opentelemetry-collector-contrib:0.165.0
          args:
            - --config=/etc/otel-pt2/collector-config.yaml
            - --config=/etc/otel-pt2/collector-attributes.yaml
          env:
            - {name: COLLECTOR_HOST, value: 0.0.0.0}
            # Change these two to your own backends.
            - {name: TRACES_URL, value: "http://tempo.monitoring:4318"}
            - {name: METRICS_URL, value: "http://prometheus-operated.monitoring:9090/api/v1/otlp"}
          readinessProbe:
            httpGet: {path: /, port: 13133}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 2560Mi} # above COLLECTOR_MEMORY_MIB, so that senders are told to retry
          volumeMounts:
            - {name: config, mountPath: /etc/otel-pt2, readOnly: true}
      volumes:
        - name: config
          configMap: {name: collector}
