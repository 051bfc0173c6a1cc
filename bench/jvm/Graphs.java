package bench;

import java.util.List;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.graphx.Graph;
import org.apache.spark.graphx.GraphLoader;
import org.apache.spark.graphx.lib.ConnectedComponents;
import org.apache.spark.storage.StorageLevel;
import scala.Tuple2;
import scala.reflect.ClassTag;

/** PageRank and connected components from GraphX. */
final class Graphs {
  /** With Scala's own tag for int, GraphX keeps attributes in primitive arrays. */
  @SuppressWarnings("unchecked")
  private static final ClassTag<Object> INT = (ClassTag<Object>) (ClassTag<?>) ClassTag.Int();

  static List<Number> pageRank(JavaSparkContext sc, String input, int iterations) {
    Graph<Object, Object> ranked =
        org.apache.spark.graphx.lib.PageRank.run(load(sc, input), iterations, 0.15, INT, INT);
    double[] totals =
        vertices(ranked)
            .map(page -> new double[] {1, (Double) page._2() * ((Long) page._1() % 1000 + 1)})
            .fold(new double[2], Vectors::addInto);
    return List.of((long) totals[0], totals[1]);
  }

  static List<Number> components(JavaSparkContext sc, String input) {
    long[] totals =
        vertices(ConnectedComponents.run(load(sc, input), INT, INT))
            .map(page -> new long[] {page._1().equals(page._2()) ? 1 : 0, (Long) page._2()})
            .fold(new long[2], Vectors::addInto);
    return List.of(totals[0], totals[1]);
  }

  /** A partition for each core, as on Firesteel, since fewer partitions copy fewer vertices. */
  private static Graph<Object, Object> load(JavaSparkContext sc, String input) {
    StorageLevel level = StorageLevel.MEMORY_ONLY();
    return GraphLoader.edgeListFile(sc.sc(), input, false, sc.defaultParallelism(), level, level);
  }

  private static JavaRDD<Tuple2<Object, Object>> vertices(Graph<Object, Object> graph) {
    return graph.vertices().toJavaRDD();
  }
}
