import java.io.IOException;
import java.util.Hashtable;
import javax.naming.Context;
import javax.naming.InitialContext;
import javax.naming.NamingException;
import org.objectweb.jtests.jms.admin.Admin;

/** Gives the Joram suite its objects, through Qpid's JNDI. The node runs already, and declares the queues. */
public final class FerryAdmin implements Admin {
    private final Hashtable<String, String> entries = new Hashtable<>();

    @Override
    public String getName() {
        return "Ferry";
    }

    @Override
    public Context createContext() throws NamingException {
        entries.put(Context.INITIAL_CONTEXT_FACTORY, "org.apache.qpid.jms.jndi.JmsInitialContextFactory");
        return new InitialContext(entries);
    }

    @Override
    public void createConnectionFactory(String name) {
        String login = "jms.username=app&jms.password=" + System.getProperty("ferry.password");
        entries.put("connectionfactory." + name,
            "amqp://127.0.0.1:" + System.getProperty("ferry.near.port") + "?" + login);
    }

    @Override
    public void createQueueConnectionFactory(String name) {
        createConnectionFactory(name);
    }

    @Override
    public void createTopicConnectionFactory(String name) {
        createConnectionFactory(name);
    }

    @Override
    public void createQueue(String name) {
        entries.put("queue." + name, name);
    }

    @Override
    public void createTopic(String name) {
        entries.put("topic." + name, name);
    }

    /** The next test expects it to be empty. */
    @Override
    public void deleteQueue(String name) {
        entries.remove("queue." + name);
        ProcessBuilder emptying = new ProcessBuilder(System.getProperty("ferry.command"), "-c",
            System.getProperty("ferry.near.file"), "recv", name, "--timeout", "0s");
        try {
            if (emptying.redirectOutput(ProcessBuilder.Redirect.DISCARD)
                    .redirectError(ProcessBuilder.Redirect.INHERIT)
                    .start()
                    .waitFor()
                != 0) {
                throw new IllegalStateException("could not empty " + name);
            }
        } catch (IOException | InterruptedException error) {
            throw new IllegalStateException(error);
        }
    }

    @Override
    public void deleteTopic(String name) {
        entries.remove("topic." + name);
    }

    @Override
    public void deleteConnectionFactory(String name) {
        entries.remove("connectionfactory." + name);
    }

    @Override
    public void deleteQueueConnectionFactory(String name) {
        deleteConnectionFactory(name);
    }

    @Override
    public void deleteTopicConnectionFactory(String name) {
        deleteConnectionFactory(name);
    }

    @Override
    public void startServer() {}

    @Override
    public void stopServer() {}

    @Override
    public void start() {}

    @Override
    public void stop() {}
}
