ferry_layer(broker FOLDERS trace USES base amqp store queue routing channel)
