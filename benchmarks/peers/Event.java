import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonToken;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;

/** An assignment, which keeps its JSON as it came, or an outcome. */
public class Event {
  private static final JsonFactory JSON = new JsonFactory();
  private static final int OUTCOME_BYTES = Long.BYTES + Double.BYTES;

  public String unit;
  public long time;
  public double value;
  public byte[] assignment;

  /** Stops at the time, which is the last field that the join needs. */
  static Event parse(byte[] json, boolean isAssignment) {
    Job.announceStart();
    var event = new Event();
    event.assignment = isAssignment ? json : null;
    try (var parser = JSON.createParser(json)) {
      parser.nextToken();
      while (event.time == 0 && parser.nextToken() == JsonToken.FIELD_NAME) {
        parser.nextToken();
        switch (parser.currentName()) {
          case "unit" -> event.unit = parser.getText();
          case "value" -> event.value = parser.getDoubleValue();
          case "time" -> event.time = parser.getLongValue();
          default -> parser.skipChildren();
        }
      }
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
    return event;
  }

  /** A unit's packed outcomes, or null, with this one added. */
  byte[] addedTo(byte[] outcomes) {
    byte[] earlier = outcomes == null ? new byte[0] : outcomes;
    var packed = ByteBuffer.allocate(earlier.length + OUTCOME_BYTES);
    return packed.put(earlier).putLong(time).putDouble(value).array();
  }

  /** The assignment with one more field: y, the sum of the outcomes from start until end. */
  static byte[] row(byte[] assignment, byte[] outcomes, long start, long end) {
    double y = 0;
    for (var packed = ByteBuffer.wrap(outcomes == null ? new byte[0] : outcomes);
        packed.hasRemaining(); ) {
      long time = packed.getLong();
      double value = packed.getDouble();
      if (start <= time && time < end) y += value;
    }
    byte[] tail = (",\"y\":" + y + "}").getBytes(StandardCharsets.UTF_8);
    var row = ByteBuffer.allocate(assignment.length - 1 + tail.length);
    return row.put(assignment, 0, assignment.length - 1).put(tail).array();
  }
}
