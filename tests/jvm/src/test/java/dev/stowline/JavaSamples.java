package dev.stowline;

import java.io.File;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Executor;

/** The manual's Java sample, which only has to compile. A test keeps the two the same. */
abstract class JavaSamples {
    abstract void show(String label);

    void documents(File folder, String config, String token, String json, Executor executor) {
        Credentials credentials = Credentials.blocking(request -> Map.of("Authorization", "Bearer " + token));
        Stowline stowline = Stowline.open(folder, config, new Options(credentials));

        Receipt receipt = stowline.blocking().submit(new Submission("stock.issue", json, "form-81"));
        stowline.blocking().observe(receipt.getDocNo(), executor, document -> show(document.getLabel()));
    }

    void catalogs(Stowline stowline, String scannedBarcode) {
        List<String> rows = stowline.blocking().getCatalog("items").findRows("barcodes", scannedBarcode);
    }
}
