# The site that compose.yaml runs. Each host is the name of a service there.
site: compose

defaults:
  data: /var/lib/ferry
  managed_by: [centre]

groups:
  hospital:
    links: [hub]
    queues:
      orders: {from: [centre]}
      lab: {type: remote, target: lab-results@centre}

nodes:
  centre:
    address: centre:7420
    queues:
      lab-results: {from: ["hospital-*"]}
  hub: {address: "hub:7420", relay: true, links: [centre]}
  hospital-a: {group: hospital}
  hospital-b: {group: hospital}
