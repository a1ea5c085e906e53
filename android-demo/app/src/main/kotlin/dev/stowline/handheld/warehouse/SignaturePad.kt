package dev.stowline.handheld.warehouse

import android.content.Context
import android.graphics.Bitmap
import android.graphics.Canvas
import android.graphics.Color
import android.graphics.Paint
import android.graphics.Path
import android.util.AttributeSet
import android.view.MotionEvent
import android.view.View
import java.io.ByteArrayOutputStream
import java.io.File

/** Records a signature that is drawn with a finger. */
class SignaturePad(context: Context, attributes: AttributeSet?) : View(context, attributes) {
    private val path = Path()
    private val paint = Paint(Paint.ANTI_ALIAS_FLAG).apply {
        style = Paint.Style.STROKE
        strokeCap = Paint.Cap.ROUND
        strokeJoin = Paint.Join.ROUND
        strokeWidth = 3 * resources.displayMetrics.density
    }

    var onStrokeEnd: () -> Unit = {}

    fun clearStrokes() {
        path.reset()
        invalidate()
    }

    fun writePng(file: File) {
        val bitmap = Bitmap.createBitmap(width, height, Bitmap.Config.ARGB_8888)
        Canvas(bitmap).apply { drawColor(Color.WHITE) }.drawPath(path, paint)
        // `compress` does not throw if its stream fails, which would leave a truncated file on a full disk.
        val png = ByteArrayOutputStream().also { bitmap.compress(Bitmap.CompressFormat.PNG, 100, it) }
        file.writeBytes(png.toByteArray())
    }

    override fun onDraw(canvas: Canvas) = canvas.drawPath(path, paint)

    override fun onTouchEvent(event: MotionEvent): Boolean {
        when (event.actionMasked) {
            MotionEvent.ACTION_DOWN -> path.moveTo(event.x, event.y)
            else -> path.lineTo(event.x, event.y)
        }
        invalidate()
        if (event.actionMasked == MotionEvent.ACTION_UP) onStrokeEnd()
        return true
    }
}
