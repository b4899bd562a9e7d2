# A hub on a cluster, in a namespace of its own. Replace the two example hosts, apply
# kubernetes/hub-role.yaml beside this, and lead an Ingress with TLS to the Service.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sandlot-hub
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sandlot-hub
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: sandlot-hub }
subjects:
  - { kind: ServiceAccount, name: sandlot-hub }
---
# The store and the uploads. SQLite needs a disk, and no network file system.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: sandlot-home
spec:
  accessModes: [ReadWriteOnce]
  resources: { requests: { storage: 100Gi } }
---
# Each running game has a folder here. With one node, ReadWriteOnce will do.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: sandlot-episodes
spec:
  accessModes: [ReadWriteMany]
  resources: { requests: { storage: 20Gi } }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sandlot-hub
spec:
  # One store takes one hub.
  strategy: { type: Recreate }
  selector: { matchLabels: { app.kubernetes.io/name: sandlot-hub } }
  template:
    metadata: { labels: { app.kubernetes.io/name: sandlot-hub } }
    spec:
      serviceAccountName: sandlot-hub
      terminationGracePeriodSeconds: 45
      containers:
        - name: hub
          image: &image registry.example/team/sandlot:0.1.0
          args:
            - serve
            - --listen=0.0.0.0:8080
            - --public-url=https://hub.example.org
            - --behind-proxy
            - --jobs=8
            - --runtime=kubernetes
            - --volume-claim=sandlot-episodes
            - --volume-path=/episodes
            - --pod-ip=$(POD_IP)
            - --map-image=sandlot=$(OWN_IMAGE)
          env:
            - { name: SANDLOT_HOME, value: /home/sandlot }
            - { name: OWN_IMAGE, value: *image }
            - { name: POD_IP, valueFrom: { fieldRef: { fieldPath: status.podIP } } }
          readinessProbe: { httpGet: { path: /healthz, port: 8080 } }
          volumeMounts:
            - { name: home, mountPath: /home/sandlot }
            - { name: episodes, mountPath: /episodes }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: home, persistentVolumeClaim: { claimName: sandlot-home } }
        - { name: episodes, persistentVolumeClaim: { claimName: sandlot-episodes } }
        - { name: tmp, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: sandlot-hub
spec:
  selector: { app.kubernetes.io/name: sandlot-hub }
  ports:
    - { port: 8080 }
