# An example site, all on this machine: two hospitals send to a centre through a hub.
#
#   ferry site run deploy/site.yaml
#   ferry -c deploy/site.nodes/hospital-a/node.yaml send lab "glucose 5.4 mmol/L"
#   ferry -c deploy/site.nodes/centre/node.yaml recv lab-results --count 1
#
# For the web console at http://127.0.0.1:7421/, make yourself an account:
#
#   ferry -c deploy/site.nodes/centre/node.yaml user add ops --role admin
#
# To spread it over real machines, give the hub and the centre addresses that the others can reach, run
# "ferry site build", and copy each node's folder to its machine.
site: example

defaults:
  managed_by: [centre]          # the centre may watch and manage every node

groups:
  hospital:
    links: [hub]                # hospitals only dial out, so their firewalls need no open port
    queues:
      orders: {from: [centre]}
      lab: {type: remote, target: lab-results@centre}

nodes:
  centre:
    address: 127.0.0.1:7430
    listen: {http: 7421}        # the console; a bare port is on loopback
    queues:
      lab-results: {from: ["hospital-*"], max_messages: 1000000}
      images: {from: ["hospital-*"]}
  hub:
    address: 127.0.0.1:7420
    relay: true                 # its neighbours trust it to carry other nodes' messages
    links: [centre]
    limits: {relay_bytes: 1GiB}
  hospital-a: {group: hospital}
  hospital-b: {group: hospital}
