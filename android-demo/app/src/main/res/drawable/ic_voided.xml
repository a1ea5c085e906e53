<?xml version="1.0" encoding="utf-8"?>
<vector xmlns:android="http://schemas.android.com/apk/res/android"
    android:width="20dp" android:height="20dp" android:viewportWidth="24" android:viewportHeight="24">
  <path
      android:pathData="M3,12 a9,9 0 1,0 18,0 a9,9 0 1,0 -18,0 M6,6 l12,12"
      android:strokeColor="@color/ink" android:strokeWidth="2"
      android:strokeLineCap="round" android:strokeLineJoin="round" />
</vector>
