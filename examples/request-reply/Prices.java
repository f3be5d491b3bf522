import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandlers;
import java.time.Duration;
import java.util.Map;

/** {@code serve} answers questions on queue/prices, and {@code ask ITEM} asks one. */
public final class Prices {
    private static final String QUEUE = "queue/prices";
    private static final Map<String, String> PRICES = Map.of("tea", "3.20", "caf\u00e9", "2.80");

    private static final String URL =
            System.getenv().getOrDefault("JMSGATE_URL", "http://127.0.0.1:8888");
    private static final String TOKEN = System.getenv("JMSGATE_TOKEN");
    private static final HttpClient HTTP = HttpClient.newHttpClient();

    private Prices() {}

    public static void main(String[] args) throws InterruptedException {
        if (args.length == 1 && args[0].equals("serve")) {
            serve();
        } else if (args.length == 2 && args[0].equals("ask")) {
            ask(args[1]);
        } else {
            System.err.println("usage: java Prices.java serve | ask ITEM");
            System.exit(1);
        }
    }

    private static void ask(String item) throws InterruptedException {
        try {
            System.out.println(post("request/" + QUEUE + "?timeout=30s", item).body());
        } catch (IOException failure) {
            System.err.println(failure);
            System.exit(1);
        }
    }

    private static void serve() throws InterruptedException {
        while (true) {
            try {
                answerOne();
            } catch (IOException failure) {
                // A question that went unanswered comes back when its lease ends.
                System.err.println(failure);
                Thread.sleep(1000);
            }
        }
    }

    private static void answerOne() throws IOException, InterruptedException {
        HttpResponse<String> question = post("consumption/" + QUEUE + "?lease=10s", "");
        if (question.statusCode() == 204) {
            return;
        }
        String receipt = question.headers().firstValue("JMS-Receipt").orElseThrow();
        if (question.headers().firstValue("JMS-Reply-To").isEmpty()) {
            post("reject/" + receipt + "?reason=no+reply+address", "");
            return;
        }
        String price = PRICES.getOrDefault(question.body(), "not sold here");
        // One call addresses the reply, correlates it and acknowledges the question.
        post("reply/" + receipt, question.body() + ": " + price + " (from Java)");
    }

    private static HttpResponse<String> post(String route, String body)
            throws IOException, InterruptedException {
        HttpRequest.Builder request = HttpRequest.newBuilder(URI.create(URL + "/jms/" + route))
                .timeout(Duration.ofMinutes(1))
                .header("Content-Type", "text/plain;charset=UTF-8")
                .POST(BodyPublishers.ofString(body));
        if (TOKEN != null) {
            request.header("Authorization", "Bearer " + TOKEN);
        }
        HttpResponse<String> response = HTTP.send(request.build(), BodyHandlers.ofString());
        if (response.statusCode() >= 300) {
            throw new IOException(response.statusCode() + " " + response.body());
        }
        return response;
    }
}
