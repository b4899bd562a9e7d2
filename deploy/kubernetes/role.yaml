# All that `--runtime kubernetes` needs in its namespace. Bind it to a user or a service account.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sandlot
rules:
  # A patch moves the Job's deadline on.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [watch]
  # Orders go in and files come back through an exec. Servers differ in the verb that they check.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  # Only an event says why a pod was not created.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
