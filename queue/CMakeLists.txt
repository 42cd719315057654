ferry_layer(queue USES base store)
