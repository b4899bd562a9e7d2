# An episode needs only its pod's loopback, so nothing comes in. Policies that call out get
# DNS and public HTTPS; delete `egress` to close those too.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sandlot
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: sandlot
  policyTypes: [Ingress, Egress]
  egress:
    # No selector matches a DNS cache on the node, and its address differs between clusters.
    - ports:
        - { protocol: UDP, port: 53 }
        - { protocol: TCP, port: 53 }
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
      ports:
        - { protocol: TCP, port: 443 }
