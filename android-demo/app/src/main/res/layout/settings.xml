<?xml version="1.0" encoding="utf-8"?>
<LinearLayout
    xmlns:android="http://schemas.android.com/apk/res/android"
    android:layout_width="match_parent"
    android:layout_height="match_parent"
    android:orientation="vertical">

  <ScrollView android:layout_width="match_parent" android:layout_height="0dp" android:layout_weight="1">

    <LinearLayout
        android:layout_width="match_parent"
        android:layout_height="wrap_content"
        android:paddingStart="16dp"
        android:paddingEnd="16dp"
        android:orientation="vertical">

      <TextView style="@style/Detail.Label" android:labelFor="@+id/server" android:text="@string/server" />

      <EditText
          android:id="@+id/server"
          style="@style/Field"
          android:hint="@string/server_hint"
          android:inputType="textUri" />

      <TextView
          style="@style/Detail.Label"
          android:labelFor="@+id/terminal_id"
          android:text="@string/terminal_id" />

      <EditText
          android:id="@+id/terminal_id"
          style="@style/Field"
          android:hint="@string/terminal_id_hint"
          android:inputType="textCapCharacters" />

      <TextView style="@style/Detail.Label" android:labelFor="@+id/token" android:text="@string/token" />

      <EditText android:id="@+id/token" style="@style/Field" android:inputType="textPassword" />

      <TextView style="@style/Detail.Label" android:labelFor="@+id/operator" android:text="@string/operator" />

      <EditText android:id="@+id/operator" style="@style/Field" android:inputType="text" />

      <CheckBox
          android:id="@+id/allow_cleartext"
          android:layout_width="match_parent"
          android:layout_height="@dimen/target"
          android:text="@string/allow_cleartext"
          android:textSize="15sp" />
    </LinearLayout>
  </ScrollView>

  <Button
      android:id="@+id/save"
      style="@style/Action.Main"
      android:layout_margin="12dp"
      android:text="@string/save" />
</LinearLayout>
