<?xml version="1.0" encoding="utf-8"?>
<vector xmlns:android="http://schemas.android.com/apk/res/android"
    android:width="48dp" android:height="48dp" android:viewportWidth="24" android:viewportHeight="24">
  <path android:fillColor="@color/brand" android:pathData="M0,12 a12,12 0 1,0 24,0 a12,12 0 1,0 -24,0" />
  <path
      android:pathData="M7,14 v3 h10 v-3 M12,13 v-7 M9,9 l3,-3 l3,3"
      android:strokeColor="@color/card" android:strokeWidth="2"
      android:strokeLineCap="round" android:strokeLineJoin="round" />
</vector>
