// A picture with zoom, taps, marks, and four corners to drag. Positions are in the photo's own pixels.

const TAP_SLOP_PX = 8;
const FINGER_PX = 14;
const MAX_ZOOM = 24;
const FRAME_MS = 200;
const ring = (corners, turn = 0, size = 1) =>
  Array.from({ length: corners }, (_, n) => {
    const angle = turn + (2 * Math.PI * n) / corners;
    return [size * Math.sin(angle), -size * Math.cos(angle)];
  });
const SHAPES = {
  circle: ring(16),
  square: ring(4, Math.PI / 4, 1.3),
  triangle: ring(3, 0, 1.4),
  diamond: ring(4, 0, 1.3),
  wedge: ring(3, Math.PI, 1.4),
  cross: ring(4, Math.PI / 4).flatMap((tip) => [[0, 0], tip]),
  plus: ring(4).flatMap((tip) => [[0, 0], tip]),
};
const polygon = (points) => `M${points.map(([x, y]) => `${x.toFixed(1)} ${y.toFixed(1)}`).join("L")}z`;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

// The perspective map from the unit square to four corners.
function perspective([[x0, y0], [x1, y1], [x2, y2], [x3, y3]]) {
  const [sx, sy] = [x0 - x1 + x2 - x3, y0 - y1 + y2 - y3];
  const det = (x1 - x2) * (y3 - y2) - (x3 - x2) * (y1 - y2);
  const g = (sx * (y3 - y2) - (x3 - x2) * sy) / det;
  const h = ((x1 - x2) * sy - sx * (y1 - y2)) / det;
  return (u, v) => {
    const w = g * u + h * v + 1;
    const along = (p0, p1, p3) => ((p1 - p0 + g * p1) * u + (p3 - p0 + h * p3) * v + p0) / w;
    return [along(x0, x1, x3), along(y0, y1, y3)];
  };
}

export default {
  template: `
    <div class="photo" :class="{ blank: !width }">
      <div class="window" ref="window" :class="{ tappable: tappable || boxing, zoomed: zoom > 1 || boxing, zoomable }"
           :style="{ '--shape': width ? width / height : 2 }" @wheel="wheel"
           @pointerdown="down" @pointermove="move" @pointerup="up" @pointercancel="cancel">
        <div class="sheet" :style="sheetStyle">
          <img ref="image" v-if="shown.src" :src="shown.src" :alt="label" :data-width="width"
               draggable="false" @load="loaded" @error="next">
          <svg v-if="width && layers.length" :viewBox="'0 0 ' + width + ' ' + height">
            <template v-for="layer in layers">
              <path :d="layer.path" stroke="black" :stroke-width="(layer.weight + 2) * screenPx" opacity=".6"/>
              <path :d="layer.path" :fill="layer.fill" :stroke="layer.colour" :stroke-width="layer.weight * screenPx"/>
            </template>
          </svg>
          <div v-for="([x, y], n) in width ? handles : []" class="handle" role="slider"
               :aria-label="'Corner ' + (n + 1)" :data-corner="n"
               :style="{ left: 100 * x / width + '%', top: 100 * y / height + '%', scale: 1 / zoom }"></div>
        </div>
      </div>
      <div v-if="zoomable && width" class="zoom">
        <button aria-label="Zoom out" :disabled="zoom <= 1" @click="zoomBy(1 / 1.8)">&minus;</button>
        <button aria-label="Zoom in" @click="zoomBy(1.8)">+</button>
      </div>
    </div>`,
  props: {
    label: String,
    src: String,
    scale: Number,
    subject: String,
    zoomable: Boolean,
    tappable: Boolean,
    boxing: Boolean,
    playing: Boolean,
    outlines: Array,
    shaded: Array,
    marks: Array,
    styles: Array,
    corners: Array,
    cells: Array,
  },
  emits: ["tap", "corners", "box"],
  data() {
    const view = { zoom: 1, left: 0, top: 0, windowPx: 1 };
    return { ...view, shown: {}, loading: false, width: 0, height: 0, drawnSubject: null, handles: [], box: null };
  },
  mounted() {
    this.pointers = new Map();
    this.resizing = new ResizeObserver(([{ contentRect }]) => (this.windowPx = contentRect.width || 1));
    this.resizing.observe(this.$refs.window);
    this.next();
    if (this.playing) this.player = setInterval(this.nextFrame, FRAME_MS);
  },
  unmounted() {
    clearInterval(this.player);
    this.resizing.disconnect();
  },
  watch: {
    src() {
      if (!this.loading) this.next();
    },
    cornersText: {
      handler(text) {
        this.handles = JSON.parse(text);
      },
      immediate: true,
    },
  },
  computed: {
    cornersText() {
      return JSON.stringify(this.corners || []);
    },
    screenPx() {
      return this.width / this.windowPx / this.zoom;
    },
    sheetStyle() {
      return { transform: `scale(${this.zoom}) translate(${-100 * this.left}%, ${-100 * this.top}%)` };
    },
    layers() {
      if (this.drawnSubject !== this.subject) return []; // they belong to a picture that is still loading
      const layers = (this.styles || []).map(([colour, shape], kind) => {
        const outline = ([x, y, radius]) => polygon(SHAPES[shape].map(([a, b]) => [x + a * radius, y + b * radius]));
        const marks = (this.marks || []).filter((mark) => mark[3] === kind);
        return { colour, weight: 2, path: marks.map(outline).join("") };
      });
      layers.push({ colour: "#ff7a3d", fill: "#ff3d0059", weight: 3, path: (this.shaded || []).map(polygon).join("") });
      layers.push({ colour: "#f0e442", weight: 3, path: (this.outlines || []).map(polygon).join("") });
      if (this.box) {
        const [left, top, right, bottom] = this.box;
        layers.push({ colour: "#f0e442", weight: 3, path: `M${left} ${top}H${right}V${bottom}H${left}z` });
      }
      if (this.handles.length && this.cells) {
        const at = perspective(this.handles);
        const shares = (count) => Array.from({ length: count + 1 }, (_, n) => n / count);
        const rows = shares(this.cells[0]).map((v) => [at(0, v), at(1, v)]);
        const columns = shares(this.cells[1]).map((u) => [at(u, 0), at(u, 1)]);
        layers.push({ colour: "#5ff0c0", weight: 1.5, path: [...rows, ...columns].map(polygon).join("") });
      }
      return layers.filter((layer) => layer.path);
    },
  },
  methods: {
    // One picture loads at a time, so a slow phone skips frames and never falls behind.
    nextFrame() {
      const image = this.$refs.image;
      if (image?.complete && !document.hidden) image.src = `${this.src}-${Date.now()}`;
    },
    next() {
      this.loading = this.src !== this.shown.src;
      if (this.loading) this.shown = { src: this.src, scale: this.scale, subject: this.subject };
    },
    loaded({ target }) {
      [this.width, this.height] = [target.naturalWidth / this.shown.scale, target.naturalHeight / this.shown.scale];
      if (this.shown.subject !== this.drawnSubject) this.reset();
      this.drawnSubject = this.shown.subject;
      this.next();
    },
    place(zoom, left, top) {
      this.zoom = zoom;
      [this.left, this.top] = [clamp(left, 0, 1 - 1 / zoom), clamp(top, 0, 1 - 1 / zoom)];
    },
    reset() {
      this.place(1, 0, 0);
    },
    focus(x, y, spanPx) {
      const zoom = clamp(Math.min(this.width, this.height) / spanPx, 1, MAX_ZOOM);
      this.place(zoom, x / this.width - 0.5 / zoom, y / this.height - 0.5 / zoom);
    },
    zoomBy(factor, [u, v] = [0.5, 0.5]) {
      const zoom = clamp(this.zoom * factor, 1, MAX_ZOOM);
      const change = 1 / this.zoom - 1 / zoom;
      this.place(zoom, this.left + u * change, this.top + v * change);
    },
    inWindow({ clientX, clientY }) {
      const { left, top, width, height } = this.$refs.window.getBoundingClientRect();
      return [(clientX - left) / width, (clientY - top) / height];
    },
    inPhoto(event) {
      const [u, v] = this.inWindow(event).map((share) => clamp(share, 0, 1));
      return [(this.left + u / this.zoom) * this.width, (this.top + v / this.zoom) * this.height];
    },
    wheel(event) {
      if (!this.zoomable || !(event.ctrlKey || this.zoom > 1)) return; // else the page scrolls
      event.preventDefault();
      this.zoomBy(Math.exp(-clamp(event.deltaY, -40, 40) / 150), this.inWindow(event));
    },
    down(event) {
      if (!this.zoomable || event.button) return;
      this.$refs.window.setPointerCapture(event.pointerId);
      this.pointers.set(event.pointerId, event);
      const corner = event.target.dataset.corner;
      this.gesture = { start: event, corner, moved: this.pointers.size > 1 };
    },
    move(event) {
      const [last, gesture] = [this.pointers.get(event.pointerId), this.gesture];
      if (!last) return;
      const apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
      const other = [...this.pointers.values()].find((pointer) => pointer !== last);
      this.pointers.set(event.pointerId, event);
      gesture.moved ||= apart(event, gesture.start) > TAP_SLOP_PX;
      if (gesture.corner !== undefined) {
        this.handles[gesture.corner] = this.inPhoto(event);
      } else if (other) {
        gesture.pinched = true;
        this.box = null;
        this.zoomBy(apart(event, other) / (apart(last, other) || 1), this.inWindow(other));
      } else if (gesture.moved && this.boxing && !gesture.pinched) {
        const [[x0, y0], [x1, y1]] = [this.inPhoto(gesture.start), this.inPhoto(event)];
        this.box = [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];
      } else if (gesture.moved) {
        const [from, to] = [this.inWindow(last), this.inWindow(event)];
        this.place(this.zoom, this.left + (from[0] - to[0]) / this.zoom, this.top + (from[1] - to[1]) / this.zoom);
      }
    },
    up(event) {
      const box = this.box;
      if (!this.cancel(event)) return;
      if (this.gesture.corner !== undefined) this.$emit("corners", { corners: this.handles });
      else if (box) this.$emit("box", ...box);
      else if (!this.gesture.moved && this.drawnSubject === this.subject)
        this.$emit("tap", ...this.inPhoto(event), FINGER_PX * this.screenPx);
    },
    cancel(event) {
      this.box = null;
      return this.pointers.delete(event.pointerId);
    },
  },
};
