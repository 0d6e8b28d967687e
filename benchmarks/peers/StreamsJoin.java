import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.CountDownLatch;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.Deserializer;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.AutoOffsetReset;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.TimestampExtractor;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.RocksDBConfigSetter;
import org.apache.kafka.streams.state.StoreBuilder;
import org.apache.kafka.streams.state.Stores;
import org.rocksdb.CompressionType;
import org.rocksdb.Options;

/** The windowed join in Kafka Streams, exactly once, on RocksDB. */
public class StreamsJoin extends ContextualProcessor<byte[], Event, byte[], byte[]> {
  private static final long SWEEP_MS = 60_000; // of event time, between looks for windows to close

  private final Job job;
  private final CountDownLatch unfinished;
  private final long[] clocks = {0, 0}; // of the assignments and the outcomes
  private KeyValueStore<byte[], byte[]> open; // assignments, by time and then unit
  private KeyValueStore<byte[], byte[]> outcomes; // by unit
  private long closedBefore;

  StreamsJoin(Job job, CountDownLatch unfinished) {
    this.job = job;
    this.unfinished = unfinished;
  }

  @Override
  public void init(ProcessorContext<byte[], byte[]> context) {
    super.init(context);
    open = context.getStateStore("open");
    outcomes = context.getStateStore("outcomes");
  }

  @Override
  public void process(Record<byte[], Event> record) {
    Event event = record.value();
    byte[] unit = record.key();
    if (event.assignment != null) open.put(key(event.time, unit), event.assignment);
    else outcomes.put(unit, event.addedTo(outcomes.get(unit)));

    var at = context().recordMetadata().orElseThrow();
    boolean isLast = at.offset() + 1 == job.ends().get(at.topic()).get(at.partition());
    clocks[event.assignment != null ? 0 : 1] = isLast ? Long.MAX_VALUE : event.time;
    long watermark = Math.min(clocks[0], clocks[1]);
    if (watermark - job.window() > closedBefore + SWEEP_MS) closeBefore(watermark - job.window());
    if (watermark == Long.MAX_VALUE) {
      context().commit();
      unfinished.countDown();
    }
  }

  /** Scans on from the last sweep, so as not to step over its tombstones. */
  private void closeBefore(long time) {
    try (var due = open.range(key(closedBefore, new byte[0]), key(time, new byte[0]))) {
      while (due.hasNext()) {
        var entry = due.next();
        long start = ByteBuffer.wrap(entry.key).getLong();
        byte[] unit = Arrays.copyOfRange(entry.key, Long.BYTES, entry.key.length);
        byte[] bought = outcomes.get(unit);
        byte[] row = Event.row(entry.value, bought, start, start + job.window());
        context().forward(new Record<>(unit, row, context().currentSystemTimeMs()));
        // Unlike delete, this does not read the old value.
        open.put(entry.key, null);
        if (bought != null) outcomes.put(unit, null);
      }
    }
    closedBefore = time;
  }

  private static byte[] key(long time, byte[] unit) {
    return ByteBuffer.allocate(Long.BYTES + unit.length).putLong(time).put(unit).array();
  }

  public static class Tuning implements RocksDBConfigSetter {
    @Override
    public void setConfig(String store, Options options, Map<String, Object> configs) {
      options.setCompressionType(CompressionType.NO_COMPRESSION);
    }

    @Override
    public void close(String store, Options options) {}
  }

  private static StoreBuilder<?> store(String name) {
    var bytes = Serdes.ByteArray();
    return Stores.keyValueStoreBuilder(Stores.persistentKeyValueStore(name), bytes, bytes);
  }

  private static Topology topology(Job job, CountDownLatch unfinished) {
    TimestampExtractor time = (record, previous) -> ((Event) record.value()).time;
    Deserializer<Event> events = (topic, json) -> Event.parse(json, topic.equals(job.assignments()));
    var keys = new ByteArrayDeserializer();
    var earliest = AutoOffsetReset.earliest();
    return new Topology()
        .addSource(earliest, "assignments", time, keys, events, job.assignments())
        .addSource(earliest, "outcomes", time, keys, events, job.outcomes())
        .addProcessor("join", () -> new StreamsJoin(job, unfinished), "assignments", "outcomes")
        .addStateStore(store("open"), "join")
        .addStateStore(store("outcomes"), "join")
        .addSink("rows", job.output(), new ByteArraySerializer(), new ByteArraySerializer(), "join");
  }

  private static Properties settings(Job job) {
    var settings = new Properties();
    settings.put("application.id", job.name());
    settings.put("bootstrap.servers", job.broker());
    settings.put("state.dir", job.folder());
    settings.put("processing.guarantee", StreamsConfig.EXACTLY_ONCE_V2);
    settings.put("num.stream.threads", job.threads());
    settings.put("commit.interval.ms", job.commit());
    settings.put("rocksdb.config.setter", Tuning.class);
    Job.producerSettings().forEach((key, value) -> settings.put("producer." + key, value));
    Job.consumerSettings().forEach((key, value) -> settings.put("consumer." + key, value));
    return settings;
  }

  private static void awaitCommit(Job job, Admin admin) throws Exception {
    long all = job.ends().values().stream().flatMap(ends -> ends.stream()).mapToLong(n -> n).sum();
    while (true) {
      var offsets = admin.listConsumerGroupOffsets(job.name()).partitionsToOffsetAndMetadata().get();
      if (offsets.values().stream().mapToLong(at -> at.offset()).sum() == all) return;
      Thread.sleep(10);
    }
  }

  private static void run(Job job) throws Exception {
    var unfinished = new CountDownLatch(job.ends().get(job.assignments()).size());
    try (var streams = new KafkaStreams(topology(job, unfinished), settings(job));
        var admin = Admin.create(Map.of("bootstrap.servers", job.broker()))) {
      streams.setUncaughtExceptionHandler(
          error -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
            return null;
          });
      streams.start();
      unfinished.await();
      awaitCommit(job, admin);
      Job.announceEnd();
    }
  }

  public static void main(String[] jobs) throws Exception {
    Job.runAll(jobs, StreamsJoin::run);
  }
}
