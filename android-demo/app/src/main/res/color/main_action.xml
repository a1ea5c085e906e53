<?xml version="1.0" encoding="utf-8"?>
<selector xmlns:android="http://schemas.android.com/apk/res/android">
  <item android:color="@color/disabled" android:state_enabled="false" />
  <item android:color="@color/brand" />
</selector>
