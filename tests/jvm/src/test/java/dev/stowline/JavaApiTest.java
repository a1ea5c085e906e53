package dev.stowline;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNotSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** Uses the API from Java, with no coroutines or Kotlin types. */
class JavaApiTest {
    private final Fixture fixture = new Fixture();
    private final Credentials credentials =
            Credentials.blocking(request -> Map.of("Authorization", "Bearer " + fixture.getToken()));
    private final Stowline stowline =
            fixture.closeAfter(Stowline.open(new File(fixture.getDirectory(), "store"), fixture.config(), new Options(credentials)));
    private final BlockingStowline blocking = stowline.blocking();
    private final BlockingQueue<Object> callbackResults = new LinkedBlockingQueue<>();

    private final BlockingStowline.Callback<Object> callback = new BlockingStowline.Callback<>() {
        @Override
        public void onResult(Object result) {
            callbackResults.add(result);
        }

        @Override
        public void onError(StowlineException error) {
            callbackResults.add(error);
        }
    };

    @AfterEach
    void close() {
        fixture.close();
    }

    @Test
    void blockingCallsSubmitReviewAndHandOver() {
        Receipt rejected = blocking.submit(new Submission("stock.issue", "{}", "form-1", List.of("A-1")));
        blocking.submitAll(List.of(new Submission("note", "1", null, List.of("A-1"))));
        assertEquals(Drained.DONE, blocking.drain(60_000));
        Document reviewDocument = blocking.documents(new Query().withState(State.NEEDS_REVIEW)).get(0);
        assertEquals(rejected.getDocNo(), reviewDocument.getDocNo());
        assertEquals(FailureClass.VALIDATION, reviewDocument.getFailure().getFailureClass());

        blocking.voidDocument(reviewDocument.getDocNo(), new Signoff("lead", "typo"));
        assertTrue(blocking.handover().isComplete());
        assertThrows(StowlineException.InvalidInput.class, () -> blocking.submit(new Submission("note", "oops")));
        Submission withNull = new Submission("note", "{}", null, Collections.singletonList(null));
        assertThrows(StowlineException.InvalidInput.class, () -> blocking.submit(withNull));
        assertThrows(StowlineException.InvalidInput.class, () -> blocking.submitAll(Collections.singletonList(null)));
        assertThrows(StowlineException.InvalidInput.class, () -> blocking.appendAll("s", Collections.singletonList(null)));
    }

    @Test
    void attachmentsAndReferencesAreSubmittedWithoutNamedArguments() throws Exception {
        File photo = fixture.createFile("photo.jpg", 1000);
        blocking.submit(new Submission("order", "{}").withAttachment(new Attachment("photo", photo)), Runnable::run, callback);
        String order = assertInstanceOf(Receipt.class, callbackResults.poll(60, SECONDS)).getDocNo();
        Receipt line = blocking.submit(new Submission("order.line", "{}").withReference(Reference.after(order)));

        assertEquals(Drained.DONE, blocking.drain(60_000));
        assertEquals(State.SYNCED, blocking.document(line.getDocNo()).getState());
        assertEquals(List.of(), blocking.documents(new Query().withUnsyncedAttachment()));
        File copy = new File(fixture.getDirectory(), "copy.jpg");
        blocking.copyAttachment(order, "photo", copy);
        assertArrayEquals(Files.readAllBytes(copy.toPath()), fixture.getReceiver().getAttachment(order, "photo"));
    }

    @Test
    void aSubmitWithACallbackDoesNotWriteOnTheCallingThread() throws InterruptedException {
        BlockingQueue<Thread> writingThreads = new LinkedBlockingQueue<>();
        Platform platform = new Platform() {
            @Override
            public void onQueued() {
                writingThreads.add(Thread.currentThread());
            }
        };
        Stowline other = fixture.open("other", fixture.config(), new Options(credentials, null, platform));
        other.blocking().submit(new Submission("note", "{}"), Runnable::run, callback);

        assertInstanceOf(Receipt.class, callbackResults.poll(60, SECONDS));
        assertNotSame(Thread.currentThread(), writingThreads.remove());
    }

    @Test
    void anInterruptLosesNoReceipt() {
        Thread.currentThread().interrupt();
        List<Receipt> receipts = blocking.submitAll(List.of(new Submission("note", "1"), new Submission("note", "2")));
        assertTrue(Thread.interrupted());
        assertEquals(2, receipts.size());
    }

    @Test
    void listsMayBeReusedAsSoonAsACallWithACallbackReturns() throws InterruptedException {
        List<String> keys = new ArrayList<>();
        List<Submission> form = new ArrayList<>();
        for (int n = 0; n < 20; n++) {
            keys.add("A-" + n);
            form.add(new Submission("note", "{}", null, keys));
            blocking.submitAll(form, Runnable::run, callback);
            keys.clear();
            form.clear();
        }
        for (int n = 0; n < 20; n++) {
            Receipt receipt = (Receipt) assertInstanceOf(List.class, callbackResults.poll(60, SECONDS)).get(0);
            assertEquals(List.of("A-" + n), blocking.document(receipt.getDocNo()).getOrderKeys());
        }
        blocking.submitAll(Collections.singletonList(null), Runnable::run, callback);
        assertInstanceOf(StowlineException.InvalidInput.class, callbackResults.poll(60, SECONDS));
    }

    @Test
    void callbacksAndListenersReceiveEachResult() throws InterruptedException {
        BlockingQueue<Document> results = new LinkedBlockingQueue<>();
        BlockingStowline.Subscription subscription = blocking.observeResults(new Query(), Runnable::run, results::add);
        blocking.submit(new Submission("note", "{}"), Runnable::run, callback);
        Receipt receipt = assertInstanceOf(Receipt.class, callbackResults.poll(60, SECONDS));
        assertEquals(receipt.getDocNo(), results.poll(60, SECONDS).getDocNo());

        subscription.close();
        blocking.submit(new Submission("note", "{}"));
        assertEquals(Drained.DONE, blocking.drain(60_000));
        stowline.close();
        blocking.submit(new Submission("note", "{}"), Runnable::run, callback);
        assertInstanceOf(StowlineException.Closed.class, callbackResults.poll(60, SECONDS));
        assertTrue(results.isEmpty());
    }
}
