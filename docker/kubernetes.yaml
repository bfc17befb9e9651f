# Three servers on Kubernetes. Clients connect to http://htpsim:8750, which spreads new devices over
# the pods, and each device's URL leads to the pod that made it.
#
#   kubectl create secret generic htpsim --from-literal=token="$HTPSIM_TOKEN"
#   kubectl apply -f docker/kubernetes.yaml
apiVersion: v1
kind: Service
metadata: {name: htpsim}
spec: {selector: {app: htpsim}, ports: [{port: 8750}]}
---
apiVersion: v1
kind: Service
metadata: {name: htpsim-pods}
spec: {clusterIP: None, selector: {app: htpsim}, ports: [{port: 8750}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: htpsim}
spec:
  serviceName: htpsim-pods
  replicas: 3
  selector: {matchLabels: {app: htpsim}}
  template:
    metadata: {labels: {app: htpsim}}
    spec:
      enableServiceLinks: false  # Else the Service would set HTPSIM_PORT to a URL.
      containers:
        - name: htpsim
          image: htpsim  # As you pushed it to your registry.
          env:
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: HTPSIM_PUBLIC_URL, value: "http://$(POD).htpsim-pods:8750"}
            - {name: HTPSIM_TOKEN, valueFrom: {secretKeyRef: {name: htpsim, key: token}}}
          readinessProbe: {httpGet: {path: /healthz, port: 8750}}
