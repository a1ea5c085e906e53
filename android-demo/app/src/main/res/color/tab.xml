<?xml version="1.0" encoding="utf-8"?>
<selector xmlns:android="http://schemas.android.com/apk/res/android">
  <item android:color="@color/brand" android:state_selected="true" />
  <item android:color="#7C8894" />
</selector>
