<?xml version="1.0" encoding="utf-8"?>
<vector xmlns:android="http://schemas.android.com/apk/res/android"
    android:width="24dp" android:height="24dp" android:viewportWidth="24" android:viewportHeight="24">
  <path
      android:pathData="M5.5,8 a3.5,3.5 0 1,0 7,0 a3.5,3.5 0 1,0 -7,0 M2.5,20.5 a6.5,6 0 0,1 13,0 M16,11 l2,2 l4,-4.5"
      android:strokeColor="@color/ink" android:strokeWidth="2"
      android:strokeLineCap="round" android:strokeLineJoin="round" />
</vector>
