ferry_layer(routing USES base store)
