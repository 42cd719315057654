# The node of booking.cpp. With FERRY_CONFIG=booking.yaml, and "ferry run" in another terminal:
#
#   seq -f 'slot %g' 20 | ferry send slots --lines
#   seq -f 'patient %g' 200 | ferry send requests --lines
#   build/booking unix:data/ferry.sock &
#   ferry recv answers --count 200
node: clinic
queues:
  requests: {max_messages: 100000, when_full: reject}   # beyond that, say so at once
  # One worker at a time. A second could not overbook, but might find no slot while the first holds one
  # that it then gives back.
  slots: {max_receivers: 1}
  answers: {}
