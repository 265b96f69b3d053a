import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import java.io.FileReader;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** Runs Debezium's embedded engine, and writes its records to Kafka as Kafka Connect would. */
public class Relay {
    /** Takes the connector's properties file, and a broker's address. */
    public static void main(String[] arguments) throws Exception {
        var properties = new Properties();
        properties.load(new FileReader(arguments[0]));
        var text = new StringSerializer();
        var producer = new KafkaProducer<>(Map.of("bootstrap.servers", arguments[1]), text, text);
        DebeziumEngine.create(Json.class)
                .using(properties)
                .notifying(change -> producer.send(new ProducerRecord<>(change.destination(), change.key(), change.value())))
                .build()
                .run();
    }
}
