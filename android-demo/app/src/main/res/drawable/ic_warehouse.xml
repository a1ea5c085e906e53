<?xml version="1.0" encoding="utf-8"?>
<vector xmlns:android="http://schemas.android.com/apk/res/android"
    android:width="24dp" android:height="24dp" android:viewportWidth="24" android:viewportHeight="24">
  <path
      android:pathData="M12,3 l8,4.5 v9 l-8,4.5 l-8,-4.5 v-9 z M4,7.5 l8,4.5 l8,-4.5 M12,12 v9"
      android:strokeColor="@color/ink" android:strokeWidth="2"
      android:strokeLineCap="round" android:strokeLineJoin="round" />
</vector>
