<?xml version="1.0" encoding="utf-8"?>
<LinearLayout
    xmlns:android="http://schemas.android.com/apk/res/android"
    android:layout_width="match_parent"
    android:layout_height="match_parent"
    android:orientation="vertical">

  <TextView
      android:id="@+id/lesson"
      style="@style/Detail"
      android:layout_marginStart="16dp"
      android:layout_marginTop="10dp"
      android:layout_marginBottom="10dp"
      android:textSize="15sp" />

  <ListView android:id="@+id/rows" style="@style/Rows" />

  <TextView android:id="@+id/empty" style="@style/Empty" android:text="@string/no_roster" />
</LinearLayout>
