<?xml version="1.0" encoding="utf-8"?>
<LinearLayout
    xmlns:android="http://schemas.android.com/apk/res/android"
    android:layout_width="match_parent"
    android:layout_height="wrap_content"
    android:paddingStart="24dp"
    android:paddingEnd="24dp"
    android:orientation="vertical">

  <TextView style="@style/Detail.Label" android:labelFor="@+id/date" android:text="@string/make_up_date" />

  <Spinner android:id="@+id/date" android:layout_width="match_parent" android:layout_height="@dimen/target" />

  <TextView style="@style/Detail.Label" android:labelFor="@+id/reason" android:text="@string/make_up_reason" />

  <EditText android:id="@+id/reason" style="@style/Field" android:inputType="text" />
</LinearLayout>
