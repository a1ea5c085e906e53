<?xml version="1.0" encoding="utf-8"?>
<ripple xmlns:android="http://schemas.android.com/apk/res/android" android:color="@color/disabled">
  <item>
    <shape>
      <solid android:color="@color/card" />
      <corners android:radius="10dp" />
    </shape>
  </item>
</ripple>
