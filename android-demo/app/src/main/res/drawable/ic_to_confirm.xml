<?xml version="1.0" encoding="utf-8"?>
<vector xmlns:android="http://schemas.android.com/apk/res/android"
    android:width="20dp" android:height="20dp" android:viewportWidth="24" android:viewportHeight="24">
  <path
      android:pathData="M12,3.5 l9.5,16.5 h-19 z M12,10 v4 M12,17 v0.1"
      android:strokeColor="@color/ink" android:strokeWidth="2"
      android:strokeLineCap="round" android:strokeLineJoin="round" />
</vector>
