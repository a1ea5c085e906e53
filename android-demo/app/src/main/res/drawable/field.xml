<?xml version="1.0" encoding="utf-8"?>
<shape xmlns:android="http://schemas.android.com/apk/res/android">
  <solid android:color="@color/card" />
  <stroke android:width="1.5dp" android:color="@color/line" />
  <corners android:radius="10dp" />
</shape>
