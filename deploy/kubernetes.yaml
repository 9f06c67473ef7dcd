# Set `image` to your own build, and create the key first:
#   kubectl create secret generic gapweight --from-literal=api-key=...
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gapweight
  labels:
    app.kubernetes.io/name: gapweight
spec:
  # The autoscaler owns `replicas`.
  selector:
    matchLabels:
      app.kubernetes.io/name: gapweight
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gapweight
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8000"
    spec:
      # Otherwise the Service below would set GAPWEIGHT_PORT to a URL.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 80 # The drain, the deadline, and a little more.
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: gapweight
      containers:
        - name: gapweight
          image: registry.example/gapweight:0.3.0
          ports:
            - name: http
              containerPort: 8000
          env:
            - name: GAPWEIGHT_DRAIN # Keep serving while the pod leaves the Service.
              value: "10"
            - name: GAPWEIGHT_API_KEY
              valueFrom:
                secretKeyRef:
                  name: gapweight
                  key: api-key
          resources:
            requests:
              cpu: "1"
              memory: 1Gi
            limits:
              memory: 6Gi # What one worker can reach under the default limits.
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          startupProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 15
            timeoutSeconds: 10
---
apiVersion: v1
kind: Service
metadata:
  name: gapweight
spec:
  selector:
    app.kubernetes.io/name: gapweight
  ports:
    - name: http
      port: 80
      targetPort: http
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: gapweight
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: gapweight
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target:
          type: Utilization
          averageUtilization: 60
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gapweight
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: gapweight
