<?xml version="1.0" encoding="utf-8"?>
<LinearLayout
    xmlns:android="http://schemas.android.com/apk/res/android"
    android:layout_width="match_parent"
    android:layout_height="wrap_content"
    android:background="?android:selectableItemBackground"
    android:minHeight="68dp"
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

  <Button
      android:id="@+id/make_up"
      style="@style/Action"
      android:layout_height="48dp"
      android:layout_marginStart="8dp"
      android:paddingStart="10dp"
      android:paddingEnd="10dp"
      android:text="@string/make_up"
      android:textSize="15sp" />
</LinearLayout>
