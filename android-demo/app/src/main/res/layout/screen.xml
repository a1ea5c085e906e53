<?xml version="1.0" encoding="utf-8"?>
<LinearLayout
    xmlns:android="http://schemas.android.com/apk/res/android"
    android:layout_width="match_parent"
    android:layout_height="match_parent"
    android:background="@color/brand_dark"
    android:fitsSystemWindows="true"
    android:orientation="vertical">

  <LinearLayout
      android:layout_width="match_parent"
      android:layout_height="64dp"
      android:background="@color/brand"
      android:paddingStart="16dp"
      android:paddingEnd="12dp"
      android:gravity="center_vertical">

    <TextView
        android:id="@+id/title"
        style="@style/Heading"
        android:layout_width="0dp"
        android:layout_weight="1"
        android:textColor="@color/card"
        android:textSize="22sp" />

    <Button
        android:id="@+id/action"
        style="@style/Action"
        android:layout_height="48dp"
        android:backgroundTint="@color/brand_dark"
        android:textColor="@color/card"
        android:visibility="gone" />
  </LinearLayout>

  <TextView
      android:id="@+id/banner"
      android:layout_width="match_parent"
      android:layout_height="wrap_content"
      android:accessibilityLiveRegion="polite"
      android:background="@color/page"
      android:drawablePadding="10dp"
      android:gravity="center_vertical"
      android:minHeight="48dp"
      android:paddingStart="16dp"
      android:paddingTop="8dp"
      android:paddingEnd="16dp"
      android:paddingBottom="8dp"
      android:textSize="16sp"
      android:textStyle="bold" />

  <FrameLayout
      android:id="@+id/content"
      android:layout_width="match_parent"
      android:layout_height="0dp"
      android:layout_weight="1"
      android:background="@color/page" />

  <View android:layout_width="match_parent" android:layout_height="1px" android:background="@color/line" />

  <LinearLayout android:layout_width="match_parent" android:layout_height="60dp" android:background="@color/card">

    <TextView
        android:id="@+id/tab_warehouse"
        style="@style/Tab"
        android:drawableTop="@drawable/ic_warehouse"
        android:text="@string/tab_warehouse" />

    <TextView
        android:id="@+id/tab_attendance"
        style="@style/Tab"
        android:drawableTop="@drawable/ic_attendance"
        android:text="@string/tab_attendance" />

    <TextView
        android:id="@+id/tab_review"
        style="@style/Tab"
        android:drawableTop="@drawable/ic_review"
        android:text="@string/tab_review" />

    <TextView
        android:id="@+id/tab_settings"
        style="@style/Tab"
        android:drawableTop="@drawable/ic_settings"
        android:text="@string/tab_settings" />
  </LinearLayout>
</LinearLayout>
