<?xml version="1.0" encoding="utf-8"?>
<LinearLayout
    xmlns:android="http://schemas.android.com/apk/res/android"
    android:layout_width="match_parent"
    android:layout_height="wrap_content"
    android:padding="16dp"
    android:orientation="vertical">

  <TextView android:id="@+id/heading" style="@style/Heading" />

  <TextView android:id="@+id/detail" style="@style/Detail" />

  <TextView
      android:id="@+id/sentence"
      style="@style/Detail.Label"
      android:textColor="@color/ink"
      android:textSize="17sp" />

  <LinearLayout
      android:id="@+id/acts"
      android:layout_width="match_parent"
      android:layout_height="wrap_content"
      android:layout_marginTop="8dp">

    <Button
        android:id="@+id/retry"
        style="@style/Action"
        android:layout_width="0dp"
        android:layout_weight="1"
        android:text="@string/retry" />

    <Button
        android:id="@+id/void_document"
        style="@style/Action"
        android:layout_width="0dp"
        android:layout_weight="1"
        android:layout_marginStart="8dp"
        android:backgroundTint="@color/to_confirm_tint"
        android:text="@string/void_document"
        android:textColor="@color/to_confirm" />
  </LinearLayout>
</LinearLayout>
