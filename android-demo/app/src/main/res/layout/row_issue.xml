<?xml version="1.0" encoding="utf-8"?>
<LinearLayout
    xmlns:android="http://schemas.android.com/apk/res/android"
    android:layout_width="match_parent"
    android:layout_height="wrap_content"
    android:minHeight="64dp"
    android:paddingStart="16dp"
    android:paddingTop="8dp"
    android:paddingEnd="12dp"
    android:paddingBottom="8dp"
    android:gravity="center_vertical">

  <LinearLayout
      android:layout_width="0dp"
      android:layout_height="wrap_content"
      android:layout_weight="1"
      android:orientation="vertical">

    <TextView android:id="@+id/heading" style="@style/Heading" />

    <TextView android:id="@+id/detail" style="@style/Detail" />
  </LinearLayout>

  <TextView android:id="@+id/badge" style="@style/Badge" />
</LinearLayout>
