package androidx.test.ext.junit.runners

import org.robolectric.RobolectricTestRunner

class AndroidJUnit4(testClass: Class<*>) : RobolectricTestRunner(testClass)
