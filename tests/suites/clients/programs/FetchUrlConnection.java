import java.net.HttpURLConnection;
import java.net.URI;

/** Fetches the URL given as argument. */
final class FetchUrlConnection {
    public static void main(String[] arguments) throws Exception {
        var connection = (HttpURLConnection) URI.create(arguments[0]).toURL().openConnection();
        System.out.println(connection.getResponseCode());
    }
}
