# A service on three processes. It has never been applied to a cluster.
# Push an image built from the Dockerfile, put its name and your brokers below, and: kubectl apply -f cluster.yaml
apiVersion: v1
kind: Service
metadata:
  name: edgeprint
spec:
  clusterIP: None
  # The processes must find each other before any of them is ready.
  publishNotReadyAddresses: true
  selector:
    app: edgeprint
  ports:
    - name: cluster
      port: 2101
---
# The cluster's port trusts whoever reaches it. The page and the metrics are on process 0's port 9464.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: edgeprint
spec:
  podSelector:
    matchLabels:
      app: edgeprint
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app: edgeprint
      ports:
        - port: 2101
    - ports:
        - port: 9464
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: edgeprint
spec:
  serviceName: edgeprint
  # Change EDGEPRINT_CLUSTER with this.
  replicas: 3
  podManagementPolicy: Parallel
  # Processes with different versions or settings refuse each other, so delete all the pods to roll out a change.
  updateStrategy:
    type: OnDelete
  selector:
    matchLabels:
      app: edgeprint
  template:
    metadata:
      labels:
        app: edgeprint
    spec:
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsUser: 10001
        fsGroup: 10001
      containers:
        - name: edgeprint
          image: edgeprint:0.1.0
          args: [run, --out=/data/results, --window=30d, --listen=0.0.0.0:9464]
          env:
            - name: EDGEPRINT_CLUSTER
              value: edgeprint-0.edgeprint:2101,edgeprint-1.edgeprint:2101,edgeprint-2.edgeprint:2101
            - name: EDGEPRINT_PROCESS
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['apps.kubernetes.io/pod-index']
            # Longer than the five minutes for which a restart may be held back.
            - name: EDGEPRINT_CLUSTER_TIMEOUT
              value: 10m
            - name: EDGEPRINT_BROKERS
              value: kafka:9092
            - name: EDGEPRINT_EDGES_TOPIC
              value: edges
            - name: EDGEPRINT_LABELS_TOPIC
              value: labels
            - name: EDGEPRINT_ALERTS_TOPIC
              value: alerts
          volumeMounts:
            - name: data
              mountPath: /data
  # Only process 0 writes to its volume.
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 50Gi
