# All that `serve --runtime kubernetes` needs in its namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sandlot-hub
rules:
  # A hub that starts again deletes all that it left.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, watch, delete, deletecollection]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # A secret holds a program's variables, and goes with its episode's network policy.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [create, delete, deletecollection]
