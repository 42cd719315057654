import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.qpid.jms.JmsConnectionFactory;

/**
 * Sends, receives, sends a file, asks and answers, with Qpid JMS. It logs in as $FERRY_USER with
 * $FERRY_PASSWORD.
 */
public final class Messaging {
    private static final String USAGE = "usage: Messaging URL send ADDRESS TEXT | receive QUEUE"
        + " | send-file ADDRESS PATH | request ADDRESS TEXT | reply QUEUE";
    private static final long PATIENCE_MILLISECONDS = 60_000;

    private Messaging() {}

    /** Returns once the node has the message on its disk. */
    static void send(JMSContext context, Queue queue, String text) {
        context.createProducer().setProperty("ward", 3).send(queue, text);
    }

    /** Acknowledges last, so that a crash before then brings the message again. */
    static void receive(JMSContext context, Queue queue) throws JMSException {
        Message message = next(context.createConsumer(queue));
        System.out.println(message.getBody(String.class));
        message.acknowledge();
    }

    /** Qpid JMS holds the whole file in memory. */
    static void sendFile(JMSContext context, Queue queue, Path path) throws IOException {
        context.createProducer()
            .setProperty("filename", path.getFileName().toString())
            .send(queue, Files.readAllBytes(path));
    }

    static void request(JMSContext context, Queue queue, String text) throws JMSException {
        Queue replies = context.createTemporaryQueue();
        context.createProducer()
            .setJMSReplyTo(replies)
            .setTimeToLive(PATIENCE_MILLISECONDS)
            .send(queue, text);
        receive(context, replies);
    }

    static void reply(JMSContext context, Queue queue) throws JMSException {
        Message request = next(context.createConsumer(queue));
        context.createProducer()
            .setJMSCorrelationID(request.getJMSMessageID())
            .send(request.getJMSReplyTo(), "seen: " + request.getBody(String.class));
        request.acknowledge();
    }

    private static Message next(JMSConsumer consumer) throws JMSException {
        Message message = consumer.receive(PATIENCE_MILLISECONDS);
        if (message == null) {
            throw new JMSException("no message came in time");
        }
        return message;
    }

    public static void main(String[] words) throws JMSException, IOException {
        if (words.length < 3) {
            throw new IllegalArgumentException(USAGE);
        }
        var factory =
            new JmsConnectionFactory(System.getenv("FERRY_USER"), System.getenv("FERRY_PASSWORD"), words[0]);
        try (JMSContext context = factory.createContext(JMSContext.CLIENT_ACKNOWLEDGE)) {
            Queue queue = context.createQueue(words[2]);
            switch (words[1] + "/" + words.length) {
                case "send/4" -> send(context, queue, words[3]);
                case "receive/3" -> receive(context, queue);
                case "send-file/4" -> sendFile(context, queue, Path.of(words[3]));
                case "request/4" -> request(context, queue, words[3]);
                case "reply/3" -> reply(context, queue);
                default -> throw new IllegalArgumentException(USAGE);
            }
        }
    }
}
