import okhttp3.OkHttpClient;
import okhttp3.Request;

/** Fetches the URL given as argument. */
final class FetchOkHttp {
    public static void main(String[] arguments) throws Exception {
        var request = new Request.Builder().url(arguments[0]).build();
        try (var response = new OkHttpClient().newCall(request).execute()) {
            System.out.println(response.code());
        }
    }
}
