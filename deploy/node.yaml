# /etc/ferry/node.yaml, for deploy/ferry.service. As it stands: one node with one queue, and no open port.
node: ferry
data: /var/lib/ferry                # the only folder that the service may write to

queues:
  inbox: {}

# To join a network, name the node as its certificate does, and add:
# tls: {ca: ca.crt, cert: hospital-a.crt, key: hospital-a.key}
# links:
#   hub: {address: hub.example.org:7420, relay: true}
