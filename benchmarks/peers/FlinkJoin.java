import java.util.HashMap;
import java.util.Map;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.functions.KeySelector;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.connector.kafka.source.reader.deserializer.KafkaRecordDeserializationSchema;
import org.apache.flink.streaming.api.datastream.DataStreamUtils;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;

/** The windowed join in Flink, exactly once, with a timer a unit. The variant names the backend. */
public class FlinkJoin extends KeyedProcessFunction<String, Event, byte[]> {
  private final long window;
  private transient ValueState<byte[]> assignment, outcomes;

  FlinkJoin(long window) {
    this.window = window;
  }

  @Override
  public void open(OpenContext context) {
    assignment = getRuntimeContext().getState(new ValueStateDescriptor<>("open", byte[].class));
    outcomes = getRuntimeContext().getState(new ValueStateDescriptor<>("outcomes", byte[].class));
  }

  @Override
  public void processElement(Event event, Context context, Collector<byte[]> rows)
      throws Exception {
    if (event.assignment == null) {
      outcomes.update(event.addedTo(outcomes.value()));
    } else {
      assignment.update(event.assignment);
      context.timerService().registerEventTimeTimer(event.time + window);
    }
  }

  @Override
  public void onTimer(long end, OnTimerContext context, Collector<byte[]> rows) throws Exception {
    byte[] bought = outcomes.value();
    rows.collect(Event.row(assignment.value(), bought, end - window, end));
    assignment.clear();
    if (bought != null) outcomes.clear();
  }

  private record Events(String assignments) implements KafkaRecordDeserializationSchema<Event> {
    @Override
    public void deserialize(ConsumerRecord<byte[], byte[]> record, Collector<Event> events) {
      events.collect(Event.parse(record.value(), record.topic().equals(assignments)));
    }

    @Override
    public TypeInformation<Event> getProducedType() {
      return TypeInformation.of(Event.class);
    }
  }

  private static Configuration settings(Job job) {
    Map<String, String> settings = new HashMap<>();
    settings.put("parallelism.default", String.valueOf(job.threads()));
    settings.put("pipeline.object-reuse", "true");
    settings.put("pipeline.generic-types", "false");
    settings.put("restart-strategy.type", "none");
    settings.put("state.backend.type", job.variant());
    settings.put("state.backend.rocksdb.localdir", job.folder());
    settings.put("state.backend.rocksdb.timer-service.factory", "HEAP");
    settings.put("state.backend.rocksdb.use-bloom-filter", "true");
    settings.put("state.backend.rocksdb.compression.per.level", "NO_COMPRESSION");
    settings.put("taskmanager.memory.managed.size", "1g");
    settings.put("execution.checkpointing.interval", job.commit() + "ms");
    settings.put("execution.checkpointing.incremental", "true");
    settings.put("execution.checkpointing.dir", "file://" + job.folder() + "/checkpoints");
    settings.put("io.tmp.dirs", job.folder());
    settings.put("rest.bind-address", "127.0.0.1");
    settings.put("jobmanager.bind-host", "127.0.0.1");
    settings.put("taskmanager.bind-host", "127.0.0.1");
    return Configuration.fromMap(settings);
  }

  private static void run(Job job) throws Exception {
    var source =
        KafkaSource.<Event>builder()
            .setBootstrapServers(job.broker())
            .setTopics(job.assignments(), job.outcomes())
            .setProperties(Job.consumerSettings())
            .setBounded(OffsetsInitializer.latest())
            .setDeserializer(new Events(job.assignments()))
            .build();
    String output = job.output();
    KafkaRecordSerializationSchema<byte[]> records =
        (row, context, time) -> new ProducerRecord<>(output, row);
    var sink =
        KafkaSink.<byte[]>builder()
            .setBootstrapServers(job.broker())
            .setKafkaProducerConfig(Job.producerSettings())
            .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
            .setTransactionalIdPrefix(job.name())
            .setRecordSerializer(records)
            .build();
    var watermarks =
        WatermarkStrategy.<Event>forMonotonousTimestamps()
            .withTimestampAssigner((event, previous) -> event.time);
    var flink = StreamExecutionEnvironment.getExecutionEnvironment(settings(job));
    var events = flink.fromSource(source, watermarks, "events");
    KeySelector<Event, String> unit = event -> event.unit;
    // One task owns every key, so it needs no shuffle. Two do: key groups are not partitions.
    var byUnit =
        job.threads() == 1
            ? DataStreamUtils.reinterpretAsKeyedStream(events, unit, Types.STRING)
            : events.keyBy(unit, Types.STRING);
    byUnit.process(new FlinkJoin(job.window())).sinkTo(sink);
    flink.execute();
    Job.announceEnd();
  }

  public static void main(String[] jobs) throws Exception {
    Job.runAll(jobs, FlinkJoin::run);
  }
}
