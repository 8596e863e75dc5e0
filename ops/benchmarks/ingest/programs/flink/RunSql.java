import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.regex.Pattern;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;

/** Runs a SQL script on a cluster in this process. Its SET statements configure the cluster. */
public class RunSql {
    private static final Pattern SET = Pattern.compile("SET '(.+)' = '(.*)';\n");

    public static void main(String[] arguments) throws Exception {
        var script = Files.readString(Path.of(arguments[0])).replaceAll("(?m)^--.*\n", "");
        var settings = new HashMap<String, String>();
        SET.matcher(script).results().forEach(set -> settings.put(set.group(1), set.group(2)));
        var tables = TableEnvironment.create(Configuration.fromMap(settings));
        for (var statement : SET.matcher(script).replaceAll("").strip().split(";\n\n")) {
            tables.executeSql(statement).await();
        }
        System.exit(0);
    }
}
