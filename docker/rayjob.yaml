# One sweep on Kubernetes, on a Ray cluster that grows with its demand. Needs KubeRay 1.6 or newer, and:
#   kubectl create configmap lspray-sweep --from-file=sweep.yaml
#   kubectl create secret generic lspray --from-env-file=FILE
# FILE sets LSPRAY_LEDGER, PGPASSWORD and LSPRAY_TRACKING_URI. Replace both images by your copy of docker/Dockerfile's.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: lspray
spec:
  entrypoint: lspray run /srv/sweep/sweep.yaml --address auto --store /srv/store
  backoffLimit: 2  # each retry gets a new cluster, and resumes from the ledger
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    autoscalerOptions: {version: v2}
    headGroupSpec:
      rayStartParams: {num-cpus: "0", disable-usage-stats: "true"}
      template:
        spec:
          restartPolicy: Never  # the autoscaler replaces a pod, and takes each for one node
          securityContext: &user {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
          containers:
            - name: head
              image: lspray:local
              env:  # the store goes with the pod, so the job fails unless MLflow has every file and model
                - {name: LSPRAY_TEMPORARY_STORE, value: "1"}
              envFrom:
                - secretRef: {name: lspray}
              resources:
                requests: {cpu: "2", memory: 8Gi}
                limits: {cpu: "2", memory: 8Gi}
              volumeMounts:
                - {name: sweep, mountPath: /srv/sweep, readOnly: true}
                - {name: store, mountPath: /srv/store}
          volumes:
            - {name: sweep, configMap: {name: lspray-sweep}}
            - {name: store, emptyDir: {}}
    workerGroupSpecs:
      - groupName: fits
        replicas: 1
        minReplicas: 0
        maxReplicas: 32
        rayStartParams: {}
        template:
          spec:
            restartPolicy: Never
            securityContext: *user
            containers:
              - name: worker
                image: lspray:local
                resources:
                  requests: {cpu: "8", memory: 16Gi}
                  limits: {cpu: "8", memory: 16Gi}
