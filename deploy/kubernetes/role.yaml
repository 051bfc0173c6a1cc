# All that a driver needs, in the namespace of its executors:
#   kubectl apply --namespace NAMESPACE -f role.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: firesteel
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: firesteel
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, list, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: firesteel
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: firesteel
subjects:
  - kind: ServiceAccount
    name: firesteel
