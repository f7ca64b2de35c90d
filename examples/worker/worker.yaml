# A synthetic queue worker. Each of its timers looks sensible alone.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  selector:
    matchLabels: { app: worker }
  template:
    metadata:
      labels: { app: worker }
    spec:
      terminationGracePeriodSeconds: 30
      containers:
        - name: worker
          image: example.org/worker:1
          env:
            - name: NATS_ACK_WAIT
              value: "60"
            - name: JOB_DEADLINE
              value: "600"
            - name: LLM_TIMEOUT
              value: "120"
            - name: LLM_MAX_RETRIES
              value: "2"
