<?xml version="1.0" encoding="utf-8"?>
<vector xmlns:android="http://schemas.android.com/apk/res/android"
    android:width="24dp" android:height="24dp" android:viewportWidth="24" android:viewportHeight="24">
  <path
      android:pathData="M4,7 h9 M19,7 h1 M13,7 a3,3 0 1,0 6,0 a3,3 0 1,0 -6,0 M4,17 h1 M11,17 h9 M5,17 a3,3 0 1,0 6,0 a3,3 0 1,0 -6,0"
      android:strokeColor="@color/ink" android:strokeWidth="2"
      android:strokeLineCap="round" android:strokeLineJoin="round" />
</vector>
