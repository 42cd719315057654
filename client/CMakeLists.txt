ferry_layer(client USES base amqp io)
