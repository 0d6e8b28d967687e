import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.Serializable;
import java.util.List;
import java.util.Map;
import java.util.Properties;

/** What a peer is told, and how it says that it has started and finished. The twin of job.py. */
public record Job(
    String name,
    String broker,
    String assignments,
    String outcomes,
    Map<String, List<Long>> ends,
    String output,
    String folder,
    long window,
    long commit,
    int threads,
    String variant)
    implements Serializable {

  interface Engine {
    void run(Job job) throws Exception;
  }

  private static volatile boolean timed, started;

  /** Runs the jobs in turn. All but the last warm the JVM, and announce nothing. */
  static void runAll(String[] jobs, Engine engine) throws Exception {
    for (int i = 0; i < jobs.length; i++) {
      timed = i == jobs.length - 1;
      engine.run(new ObjectMapper().readValue(jobs[i], Job.class));
    }
  }

  static void announceStart() {
    if (timed && !started) {
      started = true;
      System.err.println("{\"event\": \"started\"}");
    }
  }

  static void announceEnd() {
    if (timed) System.err.println("{\"event\": \"done\"}");
  }

  /** Large batches, since only throughput is measured. */
  static Properties producerSettings() {
    var settings = new Properties();
    settings.put("linger.ms", "100");
    settings.put("batch.size", "262144");
    settings.put("transaction.timeout.ms", "600000");
    return settings;
  }

  static Properties consumerSettings() {
    var settings = new Properties();
    settings.put("max.poll.records", "5000");
    settings.put("receive.buffer.bytes", "1048576");
    return settings;
  }
}
