<?xml version="1.0" encoding="utf-8"?>
<LinearLayout
    xmlns:android="http://schemas.android.com/apk/res/android"
    android:layout_width="match_parent"
    android:layout_height="match_parent"
    android:orientation="vertical">

  <ListView android:id="@+id/rows" style="@style/Rows" />

  <TextView android:id="@+id/empty" style="@style/Empty" android:text="@string/nothing_to_review" />
</LinearLayout>
