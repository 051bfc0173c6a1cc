package bench;

import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.ml.classification.LogisticRegression;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.mllib.clustering.KMeansModel;
import org.apache.spark.mllib.linalg.DenseVector;
import org.apache.spark.mllib.linalg.Vector;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;

/** k-means and logistic regression from MLlib. */
final class Learning {
  private static final int CLUSTERS = 10;
  private static final int DIMENSIONS = 10;

  /** The RDD-based estimator, since only it can start from given centres. It caches the points. */
  static List<Double> kMeans(JavaRDD<String> lines, int iterations) {
    JavaRDD<Vector> points = lines.map(line -> new DenseVector(point(line)));
    Vector[] start =
        IntStream.rangeClosed(1, CLUSTERS).mapToObj(Learning::firstCentre).toArray(Vector[]::new);
    KMeansModel model =
        new org.apache.spark.mllib.clustering.KMeans()
            .setK(CLUSTERS)
            .setInitialModel(new KMeansModel(start))
            .setMaxIterations(iterations)
            .setEpsilon(0)
            .run(points.rdd());
    return Arrays.stream(model.clusterCenters())
        .flatMapToDouble(centre -> Arrays.stream(centre.toArray()))
        .boxed()
        .toList();
  }

  /** The estimator reads its input twice before it caches blocks, so the points are cached too. */
  static List<Double> logisticRegression(JavaRDD<String> lines, int iterations) {
    JavaRDD<Row> rows =
        lines.map(line -> Vectors.parse(line, 0, DIMENSIONS + 1)).cache().map(Learning::row);
    StructType schema =
        new StructType().add("label", "double", false).add("features", SQLDataTypes.VectorType());
    double[] losses =
        new LogisticRegression()
            .setRegParam(1e-3)
            .setMaxIter(iterations)
            .fit(SparkSession.builder().getOrCreate().createDataFrame(rows, schema))
            .summary()
            .objectiveHistory();
    return List.of(losses[losses.length - 1]);
  }

  private static double[] point(String line) {
    return Vectors.parse(line, line.indexOf(' ') + 1, DIMENSIONS);
  }

  private static Vector firstCentre(int c) {
    return new DenseVector(
        IntStream.rangeClosed(1, DIMENSIONS).mapToDouble(d -> Math.sin(c * d)).toArray());
  }

  private static Row row(double[] record) {
    double[] point = Arrays.copyOfRange(record, 1, record.length);
    return RowFactory.create(
        record[0] > 0 ? 1.0 : 0.0, new org.apache.spark.ml.linalg.DenseVector(point));
  }
}
