package dev.stowline.android;

import android.app.Application;
import dev.stowline.Credentials;
import dev.stowline.Options;
import dev.stowline.Stowline;

/** The manual's Java sample, which only has to compile. A test keeps the two the same. */
class JavaSamples extends Application {
    void open(String config, String token) {
        Stowline stowline = StowlineAndroid.open(this, config, new Options(Credentials.bearer(token)));
    }
}
