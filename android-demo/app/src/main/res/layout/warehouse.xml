<?xml version="1.0" encoding="utf-8"?>
<LinearLayout
    xmlns:android="http://schemas.android.com/apk/res/android"
    android:layout_width="match_parent"
    android:layout_height="match_parent"
    android:orientation="vertical">

  <LinearLayout
      android:layout_width="match_parent"
      android:layout_height="wrap_content"
      android:padding="12dp"
      android:orientation="vertical">

    <EditText
        android:id="@+id/barcode"
        style="@style/Field"
        android:hint="@string/barcode_hint"
        android:imeOptions="actionNext"
        android:inputType="textNoSuggestions|textVisiblePassword"
        android:selectAllOnFocus="true" />

    <TextView
        android:id="@+id/item"
        style="@style/Detail"
        android:layout_marginTop="4dp"
        android:ellipsize="middle"
        android:singleLine="true" />

    <LinearLayout
        android:layout_width="match_parent"
        android:layout_height="wrap_content"
        android:layout_marginTop="8dp"
        android:baselineAligned="false"
        android:gravity="center_vertical">

      <Button
          android:id="@+id/one_less"
          style="@style/Action"
          android:contentDescription="@string/one_less"
          android:text="−"
          android:textSize="28sp"
          android:layout_width="88dp" />

      <EditText
          android:id="@+id/quantity"
          style="@style/Field"
          android:layout_width="0dp"
          android:layout_weight="1"
          android:layout_marginStart="8dp"
          android:layout_marginEnd="8dp"
          android:gravity="center"
          android:hint="@string/quantity"
          android:inputType="number"
          android:maxLength="5"
          android:selectAllOnFocus="true"
          android:textSize="24sp"
          android:textStyle="bold" />

      <Button
          android:id="@+id/one_more"
          style="@style/Action"
          android:contentDescription="@string/one_more"
          android:text="+"
          android:textSize="28sp"
          android:layout_width="88dp" />
    </LinearLayout>

    <LinearLayout
        android:layout_width="match_parent"
        android:layout_height="wrap_content"
        android:layout_marginTop="8dp"
        android:baselineAligned="false">

      <Button
          android:id="@+id/take_photo"
          style="@style/Action"
          android:layout_width="0dp"
          android:layout_weight="1"
          android:paddingStart="4dp"
          android:paddingEnd="4dp"
          android:text="@string/take_photo" />

      <Button
          android:id="@+id/sign"
          style="@style/Action"
          android:layout_width="0dp"
          android:layout_weight="1"
          android:layout_marginStart="8dp"
          android:paddingStart="4dp"
          android:paddingEnd="4dp"
          android:text="@string/sign" />

      <Button
          android:id="@+id/add_line"
          style="@style/Action"
          android:layout_width="0dp"
          android:layout_weight="1"
          android:layout_marginStart="8dp"
          android:paddingStart="4dp"
          android:paddingEnd="4dp"
          android:text="@string/add_line" />
    </LinearLayout>

    <dev.stowline.handheld.warehouse.SignaturePad
        android:id="@+id/signature_pad"
        android:layout_width="match_parent"
        android:layout_height="120dp"
        android:layout_marginTop="8dp"
        android:background="@drawable/field"
        android:contentDescription="@string/sign"
        android:visibility="gone" />

    <Button
        android:id="@+id/submit"
        style="@style/Action.Main"
        android:layout_marginTop="8dp"
        android:text="@string/submit" />
  </LinearLayout>

  <ListView android:id="@+id/rows" style="@style/Rows" />

  <TextView android:id="@+id/empty" style="@style/Empty" android:text="@string/no_documents" />
</LinearLayout>
